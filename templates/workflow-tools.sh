read -ra tools <<< "$TOOLS"
for tool in "${tools[@]}"; do
  command -v "${tool%=*}" > /dev/null || add "${tool#*=}"
done
links() {
  "$clang" "$@" - -o "$RUNNER_TEMP/probe" <<< 'int main(void) { return 0; }' 2> /dev/null
}
read -ra parts <<< "$CLANG_PARTS"
for part in "${parts[@]}"; do
  clang=${part%:*}
  version=$("$clang" -dumpversion) || continue
  version=${version%%.*}
  case ${part#*:} in
    modules)
      [[ -x $("$clang" -print-prog-name=clang-scan-deps) ]] || add "clang-tools-$version"
      ;;
    sanitizers)
      links -fsanitize=address -x c || add "libclang-rt-$version-dev"
      command -v "llvm-symbolizer-$version" llvm-symbolizer > /dev/null || add "llvm-$version"
      ;;
    libc++)
      links --driver-mode=g++ -stdlib=libc++ -x c++ || add "libc++-$version-dev" "libc++abi-$version-dev"
      ;;
  esac
done
