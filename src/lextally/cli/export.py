"""The `export` command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lextally.api.models import open_model
from lextally.cli import options as opt
from lextally.cli.command import Writes, command
from lextally.cli.output import emit, say
from lextally.io.safety.guard import ARPA, ONNX, format_suffix
from lextally.runtime.errors import InputError
from lextally.runtime.sizes import format_size

if TYPE_CHECKING:
    from lextally.export.writing import OnnxExport
    from lextally.nextword.model.arpa import Export

commands = typer.Typer()

_CALLS = """
From Python, with onnxruntime and numpy:

    import unicodedata, numpy, onnxruntime
    session = onnxruntime.InferenceSession({path})
    encode = lambda text: numpy.frombuffer(unicodedata.normalize("NFC", text + "\\0").encode(), numpy.uint8)
    print(session.run([{output}], {{{inputs}}})[0])

From JavaScript, with onnxruntime-web:

    import * as ort from "onnxruntime-web";
    const session = await ort.InferenceSession.create({path});
    const encode = (text) => new ort.Tensor("uint8", new TextEncoder().encode(text.normalize("NFC") + "\\0"));
    console.log((await session.run({{{inputs}}}))[{output}].data);"""


def _check_name(path: Path) -> None:
    (ARPA if format_suffix(path) in ARPA.suffixes or not path.suffix else ONNX).check(path)


@command(commands)
def export(
    model: opt.ModelFile,
    output: Annotated[
        Path,
        Writes(_check_name),
        typer.Option("-o", "--output", metavar="OUT.onnx", help=".onnx, or .arpa for a next-word model's n-grams."),
    ],
    as_json: opt.Json = False,
) -> None:
    """Write a model as one ONNX file that takes raw text, for a server, a browser or a phone.

    Example: lextally export router.lxt -o router.onnx
    """
    opened: Any = open_model(model)
    if opened.kind == "classifier":
        from lextally.export.classifier import export_classifier

        emit(export_classifier(opened, output), as_json, _show_graph)
    elif opened.kind != "nextword":
        raise InputError(f"{model} is a {opened.kind} model, which cannot be exported. Use `lextally serve` for it.")
    elif format_suffix(output) in ONNX.suffixes:
        from lextally.export.nextword import export_nextword

        emit(export_nextword(opened, output), as_json, _show_graph)
    else:
        from lextally.nextword.model.arpa import export_arpa

        emit(export_arpa(opened, output), as_json, _show_ngrams)


def _show_graph(result: "OnnxExport") -> None:
    say(f"Wrote {result.path} ({format_size(result.size)}), and checked its answers against the model's.")
    say(f"Inputs: {', '.join(result.inputs)}. Outputs: {', '.join(result.outputs)}.")
    if result.left_out:
        say(f"Left out: {'; '.join(result.left_out)}.")
    inputs = ", ".join(f'{json.dumps(name)}: encode("some text")' for name in result.inputs)
    output = "label" if "label" in result.outputs else result.outputs[0]
    for line in _CALLS.format(path=json.dumps(result.path), inputs=inputs, output=json.dumps(output)).split("\n"):
        say(line)


def _show_ngrams(result: "Export") -> None:
    say(f"Wrote {sum(result.ngrams):,} n-grams to {result.path}.")
    say(f"Left out, as the format has no place for them: {'; '.join(result.left_out)}.")
