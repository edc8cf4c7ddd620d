name: Set up Fauxband
description: >-
  Installs Fauxband, an RDMA adapter made of software, so that later steps can run verbs and DAT
  programs with `fauxband run`. For Debian and Ubuntu runners.

inputs:
  tarball:
    description: A tarball from ci/package. Without one, this revision is built once and cached.
    default: ""

outputs:
  prefix:
    description: The folder that holds bin, include and lib
    value: ${{ steps.install.outputs.prefix }}

runs:
  using: composite
  steps:
    - id: key
      if: inputs.tarball == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/github_action.sh" key'
    - if: inputs.tarball == ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/fauxband-tarball
        key: ${{ steps.key.outputs.key }}
    - id: install
      shell: bash
      env:
        TARBALL: ${{ inputs.tarball }}
      run: '"$GITHUB_ACTION_PATH/packaging/github_action.sh" install'
