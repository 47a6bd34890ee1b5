# Without git, the checkout would be a bare copy of the files, with no commit.
missing=()
command -v git > /dev/null || missing+=(git)
command -v cc > /dev/null || missing+=(build-essential)
python3 -c 'import ensurepip' 2> /dev/null || missing+=(python3-venv)
if [[ $SETUP_USES_SUDO == true ]] && ! command -v sudo > /dev/null; then missing+=(sudo); fi
if ((${#missing[@]})); then
  if [[ $(id -u) != 0 ]] || ! command -v apt-get > /dev/null; then
    echo "::error::The container lacks ${missing[*]}, and only root with apt-get can add that here."
    exit 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates "${missing[@]}"
fi
if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
  echo "::error::buildparity needs Python 3.10 or later, and the container's python3 is older."
  exit 1
fi
# The workspace belongs to the runner's user, not to the container's.
git config --global --add safe.directory '*'
python3 -m venv --system-site-packages "$RUNNER_TEMP/venv"
echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
