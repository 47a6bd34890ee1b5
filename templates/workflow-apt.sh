apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -o Acquire::Retries=3 "$@")
  if [[ $(id -u) == 0 ]]; then "${command[@]}"; else sudo -n "${command[@]}"; fi
}
updated=
# A failure only warns, as the step that needs the package says more.
add() {
  [[ $updated ]] || apt_get update -qq || true
  updated=yes
  apt_get install -y --no-install-recommends "$@" || echo "::warning::Cannot install $*. Provide it with ci.setup."
}
