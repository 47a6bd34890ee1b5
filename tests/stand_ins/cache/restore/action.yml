name: Stand-in for actions/cache/restore
description: Works on the folder that $HUB names.
inputs:
  restore-keys: {default: ""}
  path: {default: ""}
  key: {default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        RESTORE_KEYS: ${{ inputs.restore-keys }}
        TARGET: ${{ inputs.path }}
      run: python3 -S "$STAND_INS/github.py" restore "$RESTORE_KEYS" "$TARGET"
