name: Stand-in for actions/download-artifact
description: Works on the folder that $HUB names.
inputs:
  name: {default: ""}
  pattern: {default: ""}
  path: {default: ""}
  run-id: {default: ""}
  github-token: {default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        PATTERN: ${{ inputs.pattern }}
        TARGET: ${{ inputs.path }}
        RUN_ID: ${{ inputs.run-id }}
        TOKEN: ${{ inputs.github-token }}
      run: python3 -S "$STAND_INS/github.py" download "$NAME" "$PATTERN" "$TARGET" "$RUN_ID" "$TOKEN"
