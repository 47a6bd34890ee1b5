# A failure here only warns: buildparity names what a cell cannot do without.
apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -o Acquire::Retries=3 "$@")
  if [[ $(id -u) == 0 ]]; then "${command[@]}"; else sudo -n "${command[@]}"; fi
}
updated=
add() {
  [[ $updated ]] || apt_get update -qq || true
  updated=yes
  apt_get install -y --no-install-recommends "$1" || echo "::warning::Cannot install $1. Provide it with ci.setup."
}
read -ra tools <<< "$TOOLS"
for tool in "${tools[@]}"; do
  command -v "${tool%=*}" > /dev/null || add "${tool#*=}"
done
read -ra clangs <<< "$SANITIZING_CLANGS"
for clang in "${clangs[@]}"; do
  version=$("$clang" -dumpversion) || continue
  "$clang" -fsanitize=address -x c - -o "$RUNNER_TEMP/probe" <<< 'int main(void) { return 0; }' 2> /dev/null ||
    add "libclang-rt-${version%%.*}-dev"
  command -v "llvm-symbolizer-${version%%.*}" llvm-symbolizer > /dev/null || add "llvm-${version%%.*}"
done
