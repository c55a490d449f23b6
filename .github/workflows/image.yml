name: Image
on:
  workflow_dispatch:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  image:
    runs-on: ubuntu-24.04-arm
    steps:
      - uses: actions/checkout@v4
      - run: firmware/build-image.sh "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: image
          path: build/image
      - if: github.ref_type == 'tag'
        run: gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md build/image/*
        env:
          GH_TOKEN: ${{ github.token }}
