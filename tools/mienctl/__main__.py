"""python -m mienctl"""

from mienctl.cli.main import main

raise SystemExit(main())
