import importlib
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_tools import protoc

import smaug.core

CORE = Path(smaug.core.__file__).parent
REGENERATE = (
    "run: python -m grpc_tools.protoc -I sw/frontend --python_out=sw/frontend --pyi_out=sw/frontend "
    "sw/frontend/smaug/core/*.proto"
)


def without_json_names(file):
    """protoc adds these to a descriptor set but leaves them out of generated code."""
    for message in file.message_type:
        for field in message.field:
            field.ClearField("json_name")
    return file


def test_generated_code_is_in_step_with_the_proto_files(tmp_path):
    compiled = tmp_path / "schema.pb"
    sources = [str(path) for path in CORE.glob("*.proto")]
    assert protoc.main(["protoc", f"-I{CORE.parents[1]}", f"--descriptor_set_out={compiled}", *sources]) == 0

    files = FileDescriptorSet.FromString(compiled.read_bytes()).file
    assert sorted(Path(file.name).stem for file in files) == ["graph", "node", "tensor", "types"]
    for file in files:
        generated = importlib.import_module(f"smaug.core.{Path(file.name).stem}_pb2").DESCRIPTOR.serialized_pb
        assert without_json_names(FileDescriptorProto.FromString(generated)) == without_json_names(file), REGENERATE
