name: Stand-in for actions/cache/save
description: Works on the folder that $HUB names.
inputs:
  key: {default: ""}
  path: {default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        KEY: ${{ inputs.key }}
        TARGET: ${{ inputs.path }}
      run: python3 -S "$STAND_INS/github.py" save "$KEY" "$TARGET"
