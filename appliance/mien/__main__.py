"""python -m mien"""

from mien.cli.main import main

raise SystemExit(main())
