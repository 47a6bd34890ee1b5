import pytest

from orchestrator.toolchain.symbol_names import SymbolName


@pytest.mark.parametrize(
    ("symbol", "scopes", "name"),
    [
        ("cos@@GLIBC_2.2.5", (), "cos"),
        ("vtable for a::Box<std::pair<int, int> >", ("a", "Box"), ""),
        ("typeinfo name for Box", ("Box",), ""),
        ("non-virtual thunk to a::Box::~Box()", ("a", "Box"), "Box"),
        ("Box::name[abi:cxx11]() const", ("Box",), "name"),
        ("std::vector<int> a::make<int>(b::C const&)", ("a",), "make"),
        ("a::operator<<(std::ostream&, a::Box const&)", ("a",), "operator"),
    ],
)
def test_a_symbol_is_taken_apart(symbol, scopes, name):
    parsed = SymbolName.of(symbol)
    assert (parsed.scopes, parsed.name) == (scopes, name)


@pytest.mark.parametrize(
    ("code", "bodies"),
    [
        ("int pack(int);", [False]),
        ("API(char *) pack(void);", [False]),
        ("ZEXTERN int ZEXPORT pack OF((int level));", [False]),
        ("extern const int pack[];", [False]),
        ("#include <a.h>\nstd::map<int, int>\npack(int n) noexcept\n{ return {}; }", [True]),
        ("int f() { pack(1); int n = 2 * pack(2); if (n) pack(3); return pack(4); }", []),
        ("int unpack(int); int packed(int); void f(int pack);", []),
    ],
)
def test_a_declaration_is_told_from_a_use(code, bodies):
    assert [mention.has_body for mention in SymbolName.of("pack").mentions(code)] == bodies


def test_a_class_is_found_only_where_it_is_defined():
    name = SymbolName.of("vtable for Box")
    assert name.class_body("class Box; class Crate : public Box { };") is None
    assert name.class_body("class API Box final : Base { int n; }; int m;") == "class API Box final : Base { int n; }"
