name: Stand-in for actions/upload-artifact
description: Works on the folder that $HUB names.
inputs:
  name: {default: ""}
  path: {default: ""}
  if-no-files-found: {default: ""}
  overwrite: {default: ""}
  retention-days: {default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        TARGET: ${{ inputs.path }}
      run: python3 -S "$STAND_INS/github.py" upload "$NAME" "$TARGET"
