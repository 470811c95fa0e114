# Python imports this when it starts. It installs the hook, then gives way to the user's own sitecustomize.
# Any Python may be started under `t4tool run`, so it keeps to syntax that all of them can read.
import os
import sys


def _install_hook(package_folder):
    # type: (str) -> None
    package = sys.modules["t4tool_view"] = type(sys)("t4tool_view")
    package.__path__ = [package_folder]
    # Without saved bytecode, every process would spend longer on compiling the hook than on starting.
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        __import__("t4tool_view.hook", fromlist=["install"]).install(None)
    finally:
        sys.dont_write_bytecode = usual


def _start():
    # type: () -> None
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    if sys.version_info >= (3, 7):  # noqa: UP036
        _install_hook(os.path.dirname(folder))
    else:
        sys.stderr.write("t4tool: " + sys.executable + " is older than 3.7, so it sees no packed frames\n")
    this_module = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this_module)


if __name__ == "sitecustomize":
    _start()
