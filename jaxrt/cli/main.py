"""The `jaxrt` command."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path

import jaxrt
from jaxrt.config import document, examples
from jaxrt.errors import InputError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = _parser().parse_args(argv)
    try:
        return arguments.run(arguments)
    except InputError as error:
        print(error, file=sys.stderr)
        return BAD_INPUT
    except OSError as error:
        print(f"jaxrt: {error}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("jaxrt: interrupted", file=sys.stderr)
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="jaxrt", description=jaxrt.__doc__)
    parser.add_argument("--version", action="version", version=f"jaxrt {jaxrt.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    source = argparse.ArgumentParser(add_help=False)
    source.add_argument("file", metavar="FILE", help="a YAML, TOML or JSON file, or example:NAME")
    source.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="override a dotted key")
    working = argparse.ArgumentParser(add_help=False)
    working.add_argument("-q", "--quiet", action="store_true", help="show no progress")

    render = commands.add_parser("render", parents=[source, working], help="render a scene")
    outputs = "a .png, .jpg, .exr or .npy to write; may be repeated"
    render.add_argument("-o", "--output", action="append", required=True, type=Path, metavar="PICTURE", help=outputs)
    render.set_defaults(run=_render)

    fit = commands.add_parser("fit", parents=[source, working], help="fit a scene's values to pictures")
    fit.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="for result.json and the plots")
    fit.set_defaults(run=_fit)

    commands.add_parser("check", parents=[source], help="validate a file").set_defaults(run=_check)

    listing = commands.add_parser("examples", help="list the bundled scenes, or print one")
    listing.add_argument("name", nargs="?", metavar="NAME")
    listing.set_defaults(run=_examples)
    return parser


def _overrides(arguments: argparse.Namespace) -> dict[str, object]:
    return dict(map(document.parse_assignment, arguments.set))


def _check(arguments: argparse.Namespace) -> int:
    from jaxrt.config.fit_file import is_fit_file
    from jaxrt.config.schema import validate_scene

    if is_fit_file(file := document.read(examples.resolve(arguments.file))):
        from jaxrt.cli.fitting import read_fit

        read_fit(file, _overrides(arguments))
    else:
        validate_scene(file.with_values(_overrides(arguments)))
    print(f"{arguments.file}: valid")
    return 0


def _fit(arguments: argparse.Namespace) -> int:
    from jaxrt.cli.fitting import run_fit

    file = document.read(examples.resolve(arguments.file))
    run_fit(file, _overrides(arguments), arguments.output.expanduser(), progress=not arguments.quiet)
    return 0


def _render(arguments: argparse.Namespace) -> int:
    from jaxrt.cli.cache import use_compilation_cache
    from jaxrt.io.pictures import check_output

    scene, status = jaxrt.load(arguments.file, _overrides(arguments)), 0
    outputs = [path.expanduser() for path in arguments.output]
    for path in outputs:
        check_output(path)
    use_compilation_cache()
    try:
        image = jaxrt.render(scene, progress=not arguments.quiet)
    except jaxrt.Interrupted as stop:
        print(f"jaxrt: {stop}; keeping the picture so far", file=sys.stderr)
        image, status = stop.image, INTERRUPTED
    for path in outputs:
        try:
            jaxrt.save(image, path, scene.film.tonemap)
        except (OSError, InputError) as error:  # the other files may still save the render
            print(f"jaxrt: {path} was not written: {error}", file=sys.stderr)
            status = FAILED
    return status


def _examples(arguments: argparse.Namespace) -> int:
    if arguments.name:
        print(
            examples.resolve(examples.PREFIX + arguments.name.removeprefix(examples.PREFIX)).read_text("utf-8"), end=""
        )
    else:
        for name, path in examples.examples().items():
            print(f"{examples.PREFIX + name:26} {path.read_text('utf-8').splitlines()[0].removeprefix('# ')}")
    return 0
