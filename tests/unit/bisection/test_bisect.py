from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.bisection.minimize import halvings, smallest
from orchestrator.bisection.objects.differences import COMPILER, GENERATED, CommandPair, all_differences
from orchestrator.bisection.objects.splicing import Site, Splice
from orchestrator.bisection.symptoms import Symptom
from orchestrator.building.ninja import with_objects
from orchestrator.toolchain.commands import CompileCommand, words

FLAGS = st.lists(st.sampled_from(["-O2", "-O3", "-g", "-DNDEBUG", "-UNDEBUG", "-fwrapv", "-fno-wrapv", "-DA=1", "-Ia"]))


@given(st.integers(1, 2000), st.data())
def test_the_search_finds_the_culprits_in_a_logarithmic_number_of_trials(count, data):
    culprits = data.draw(st.sets(st.integers(0, count - 1), min_size=1, max_size=4))
    asked = []

    def fails(chosen, _left):
        asked.append(chosen)
        return culprits <= chosen

    assert smallest(range(count), fails) == sorted(culprits)
    assert len(set(asked)) == len(asked) <= len(culprits) * (halvings(count) + 2)


@given(st.sets(st.frozensets(st.integers(0, 4), min_size=1)))
def test_the_answer_fails_and_has_nothing_to_spare_however_items_interact(failing):
    failing = failing | {frozenset(range(5))}
    found = frozenset(smallest(range(5), lambda chosen, _left: chosen in failing))
    assert found in failing
    assert not any(found - {item} in failing for item in found)


def pair(passing, failing):
    units = (
        CompileCommand(Path("/a.c"), Path("/"), f"{command} -o a.o -c /a.c", "a.o") for command in (passing, failing)
    )
    return CommandPair(*units, Path("/passing"), Path("/failing"))


@given(FLAGS, FLAGS)
def test_no_difference_gives_the_passing_flags_and_all_give_the_failing_ones(passing, failing):
    both = pair(" ".join(["cc", *passing]), " ".join(["cc", *failing]))
    assert words(both.options([])) == passing
    assert words(both.options(both.differences())) == failing


def test_differences_are_applied_alone_and_named_as_the_failing_cell_has_them():
    both = pair("gcc -I/passing/gen -O2 -fwrapv -DN=1", "clang -I/failing/gen -DN=2 -ffast-math")
    assert sorted(all_differences([both]).values()) == sorted(
        ["-O0", "without -fwrapv", "-DN=2", "-ffast-math", "clang", GENERATED]
    )
    assert words(both.options(["-DN", GENERATED])) == ["-I/failing/gen", "-O2", "-fwrapv", "-DN=2"]
    assert (both.compiler([]), both.compiler([COMPILER])) == ("gcc", "clang")


def splice(passing, failing):
    return Splice(f'# 1 "a.c"\n{passing}', f'# 1 "a.c"\n{failing}', str, lambda file: not file.startswith("/"))


def code(text):
    return [line for line in text.splitlines() if line and not line.startswith("#")]


@given(st.lists(st.sampled_from(["same", "assert", "only debug"]), min_size=1), st.data())
def test_each_line_of_a_splice_comes_from_the_chosen_side(kinds, data):
    checked = [f"long_statement({line});" for line in range(len(kinds))]
    plain = [{"same": text, "assert": ";", "only debug": ""}[kind] for text, kind in zip(checked, kinds, strict=True)]
    both = splice("\n".join(checked), "\n".join(plain))
    assert sorted(site.line for site in both.sites()) == [at for at, kind in enumerate(kinds, 1) if kind != "same"]
    chosen = {site for site in both.sites() if data.draw(st.booleans())}
    expected = [(plain if Site("a.c", index + 1) in chosen else checked)[index] for index in range(len(kinds))]
    assert code(both.text(chosen)) == list(filter(None, expected))


def test_a_statement_over_many_lines_is_one_site_and_library_declarations_stay():
    library = '# 1 "/usr/assert.h" 1 3\nvoid fail(void);\n# 1 "a.c" 2\n'
    both = splice(f'{library}check(f(")",\n 2)\n);\nint x;', "(void)0\n\n;\nint x;")
    assert both.sites() == [Site("a.c", 1)]
    assert code(both.text(both.sites())) == ["void fail(void);", "(void)0", ";", "int x;"]


def test_a_failure_is_recognized_after_one_change_and_not_after_two():
    known = Symptom("assertion", "n>0", "a.c", "anchor", test="t", outcome="crashed")
    assert Symptom("assertion", "n>0", "renamed.c", "anchor", test="other").is_like(known)
    assert Symptom("assertion", "n>0", "a.c", "rewritten", test="t").is_like(known)
    assert not Symptom("assertion", "n>1", "a.c", "rewritten", test="t").is_like(known)
    assert not Symptom("test", test="t", outcome="crashed").is_like(known)
    assert not Symptom("test", test="t", outcome="crashed").is_like(Symptom("test", test="t", outcome="failed"))
    assert not Symptom("link", symbol="f").is_like(Symptom("link", symbol="g"))


def test_only_the_chosen_edges_take_their_object_from_elsewhere():
    manifest = "build my$ a.o: C_COMPILER /a.c || order\n  FLAGS = -g\nbuild b.o: C_COMPILER /b.c\n"
    assert with_objects(manifest, {"my a.o": Path("/the $place/a.o")}).splitlines()[2:] == [
        "build my$ a.o: BUILDPARITY_TAKE /a.c || order",
        "  BUILDPARITY_OBJECT = '/the $$place/a.o'",
        "  FLAGS = -g",
        "build b.o: C_COMPILER /b.c",
    ]
