name: Release
on:
  push: {tags: ["v*"]}
permissions: {contents: read}
jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-python@v5
      with: {python-version: "3.11"}
    - uses: azure/setup-helm@v4
    - name: Check that the tag is the version
      run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml
    - name: Build the wheel
      run: pipx run build
    - name: Build the chart
      run: helm package deploy/chart --destination dist
    - name: Build the image
      run: |
        docker build --tag "verticalsizer:${GITHUB_REF_NAME#v}" .
        docker save --output dist/image.tar "verticalsizer:${GITHUB_REF_NAME#v}"
    - uses: actions/upload-artifact@v4
      with:
        name: verticalsizer-${{ github.ref_name }}
        path: dist/
