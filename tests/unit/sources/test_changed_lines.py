from orchestrator.sources.changed_lines import ChangedLines, read_hunks

DIFF = """\
--- a/a b.c\t
+++ b/a b.c\t
@@ -3 +3,2 @@ int f()
>++ b/not a file
@@ -20,2 +20,0 @@
--- "a/q\\"\\303\\244.c"
+++ "b/q\\"\\303\\244.c"
@@ -0,0 +7 @@
"""


def test_a_change_touches_an_assert_on_any_of_its_lines():
    changes = ChangedLines("main", read_hunks(DIFF), {"new.c"})
    spans = [(1, 2), (2, 3), (4, 4), (5, 9), (19, 20), (20, 21), (21, 21)]
    assert [span for span in spans if changes.touch("a b.c", *span)] == [(2, 3), (4, 4), (20, 21)]
    assert changes.touch('q"ä.c', 7, 7)
    assert changes.touch("new.c", 1, 1)
    assert not changes.touch("other.c", 3, 3)
