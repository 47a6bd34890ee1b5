token=$PARITY_TOKEN
unset PARITY_TOKEN # only git gets it
fetch() { GIT_TERMINAL_PROMPT=0 git fetch --quiet --no-tags --no-recurse-submodules "$@"; }
fetch_with_token() {
  GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$GITHUB_SERVER_URL/.extraheader" \
    GIT_CONFIG_VALUE_0="Authorization: Basic $(printf 'x-access-token:%s' "$token" | base64 -w0)" fetch "$@"
}
has_base() { git merge-base "$PARITY_BASE" HEAD > /dev/null 2>&1; }
program=buildparity
if [[ $PARITY_INSTALL ]]; then
  python3 -m venv "$RUNNER_TEMP/buildparity-venv"
  program=$RUNNER_TEMP/buildparity-venv/bin/buildparity
  (cd "$(dirname -- "$PARITY_MATRIX")" && "${program%/*}/pip" install --quiet -- "$PARITY_INSTALL")
fi
summary=$(dirname -- "$PARITY_MATRIX")/.buildparity/report.md
rm -f -- "$summary"
options=(--build-dir "$PARITY_BUILD_DIR" --matrix "$PARITY_MATRIX")
# A scheduled run has no base, and a branch's first push has one of zeros.
if [[ $PARITY_BASE =~ [^0] ]]; then
  for depth in 2 200 2147483647; do
    if has_base; then break; fi
    wanted=(origin "$PARITY_BASE" "$(git rev-parse HEAD)")
    if [[ $(git rev-parse --is-shallow-repository) == true ]]; then wanted+=(--depth="$depth"); fi
    fetch "${wanted[@]}" 2> /dev/null || fetch_with_token "${wanted[@]}" || break
  done
  if has_base; then
    options+=(--since "$PARITY_BASE")
  else
    echo "::warning::The history back to $PARITY_BASE could not be fetched, so all files are checked."
  fi
fi
status=0
"$program" check "${options[@]}" || status=$?
if [[ -f $summary ]]; then cat -- "$summary" >> "$GITHUB_STEP_SUMMARY"; fi
exit "$status"
