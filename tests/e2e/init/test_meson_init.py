"""`init` on Meson projects."""

import pytest

from orchestrator.loader import load_spec

pytestmark = pytest.mark.needs("meson")


def init(project, files, *args):
    run = project.write(files)("init", *args)
    assert run.code == 0, run
    path = project.folder / "matrix.yaml"
    return load_spec(path), " ".join(path.read_text().replace("#", "").split())


def test_options_are_set_in_mesons_own_words(project):
    project.may_write = ["subprojects/.wraplock"]
    # With no language, a setup takes little longer than Meson's start.
    files = {
        "meson.build": """
            project('tiny')
            install_subdir('include/tiny', install_dir: 'include')
            configure_file(output: 'config.h', configuration: {'CHECKED': get_option('assertions')})
            if get_option('manual') != 'no'
              subdir('doc')
            endif
            if get_option('enable-tests').enabled()
              test('one', find_program('true'))
            endif
            if get_option('with_tests')
              subproject('framework')
            endif
        """,
        "doc/meson.build": "find_program('no-such-typesetter')\n",
        "meson_options.txt": """
            option('manual', type: 'combo', choices: ['html', 'no'])
            option('enable-tests', type: 'feature', value: 'disabled')
            option('with_tests', type: 'boolean', value: false)
            option('assertions', type: 'boolean', value: false)
        """,
        "subprojects/framework.wrap": "[wrap-git]\nurl = file:///nonexistent\nrevision = head\n",
        "include/tiny/tiny.h": "int tiny(void);\n",
    }
    spec, text = init(project, files, "-D", "buildtype=debug", "-D", "warning_level=2")
    assert (spec.builder, spec.cmake, [suite.runner for suite in spec.tests]) == ("meson", {}, ["meson"])
    assert spec.options == {"warning_level": "2", "manual": "no", "enable-tests": "enabled"}
    assert [override.options for override in spec.overrides] == [{"assertions": "true"}, {"assertions": "false"}]
    assert spec.audits.public_headers == ["include/tiny"]
    assert "it downloads a subproject" in text


def test_a_project_that_cannot_configure_gets_its_error_and_no_guess(project):
    files = {
        "meson.build": "project('tiny')\nx = get_option('docs')\nerror('needs a frobnicator')\n",
        "meson_options.txt": "option('docs', type: 'boolean')\n",
    }
    spec, text = init(project, files)
    assert (spec.options, "meson.build:3: Problem encountered: needs a frobnicator" in text) == ({}, True)
