command -v git > /dev/null || add git ca-certificates # or the checkout would have no commit
python3 -c 'import ensurepip' 2> /dev/null || add python3-venv ca-certificates
read -ra tools <<< "$FOR_SETUP"
for tool in "${tools[@]}"; do
  command -v "${tool%=*}" > /dev/null || add "${tool#*=}"
done
if ! python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))'; then
  echo "::error::buildparity needs python3 in version 3.10 or later, with its venv module."
  exit 1
fi
# The workspace belongs to the runner's user, not to the container's.
if [[ $IN_CONTAINER == true ]]; then git config --global --add safe.directory '*'; fi
python3 -m venv --system-site-packages "$RUNNER_TEMP/venv"
echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
