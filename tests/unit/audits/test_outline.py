from orchestrator.audits.layout.lookup import Lookup
from orchestrator.audits.layout.outline import bodies, only_in, outline, relatives

HEADER = """
struct Node { int value; };
typedef struct Node node_t;
typedef struct { node_t first; } list_t;
struct Derived : Node {};
struct Cursor { Node *at; };
class Friend { friend class Node; class Node; using Inner = Node; static Node shared; bool operator<(Node); };
#define MAKE(name) static Node name
list_t *make_list(void);
void clear(list_t *list);
void advance(Cursor *cursor);
extern Node root;
"""


def test_what_builds_on_a_type(tmp_path):
    (tmp_path / "a.h").write_text(HEADER, encoding="utf-8")
    found = relatives([str(tmp_path / "a.h")], ["Node"])
    assert found.types == {"Node", "node_t", "list_t", "Derived", "MAKE"}
    assert found.pointing == {"Cursor"}
    assert found.givers == {"make_list", "root", "shared"}
    assert (found.takers - found.givers, found.indirect_takers) == ({"clear"}, {"advance"})


def test_operators_and_pointers_to_functions_are_no_named_functions():
    text = "struct A { A &operator=(const A &); operator bool() const; void (*hook)(int); API(int) run() LOCKS(a); };"
    assert [each.name for each in outline(text).entities] == ["run"]


def test_which_bodies_are_private_or_in_templates():
    text = """
        class A { void a() {} A() {} virtual void b() {} public: void c() {} template <class T> void d() {} };
        template <class T> struct B { void e() {} };
    """
    found = list(bodies(outline(text).statements))
    assert [body.name for body in found if body.is_private] == ["a"]
    assert [body.name for body in Lookup([text]).code if body.is_template] == ["d", "e"]


def test_a_function_is_one_sided_only_if_the_other_side_has_it_nowhere():
    on = "struct A { A(); A(int line, Map<int, int> m); void check(); void get() { report(1); } void moved(); };"
    off = ["struct A { A(); void get() {} };", "void report(int); void moved(void);"]
    assert only_in(on, off) == {("A", 2), ("check", 0)}
