name: Set up Fauxband
description: >-
  Installs Fauxband, an RDMA adapter made of software, so that later steps can run verbs and DAT
  programs with `fauxband run`. For Debian and Ubuntu runners.

inputs:
  tarball:
    description: >-
      A tarball from ci/package. Without one, that of the tag's release is downloaded, or else this
      revision is built once and cached.
    default: ""

outputs:
  prefix:
    description: The folder that holds bin, include and lib
    value: ${{ steps.install.outputs.prefix }}

runs:
  using: composite
  steps:
    - id: find
      if: inputs.tarball == ''
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/packaging/github_action.sh" find'
    - if: steps.find.outputs.key != ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/fauxband-tarball
        key: ${{ steps.find.outputs.key }}
    - id: install
      shell: bash
      env:
        TARBALL: ${{ inputs.tarball || steps.find.outputs.tarball }}
      run: '"$GITHUB_ACTION_PATH/packaging/github_action.sh" install'
