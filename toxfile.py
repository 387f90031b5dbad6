"""A tox runner whose environments may share a folder, since installing PyTorch takes a minute."""

from typing import Any

from tox.plugin import impl
from tox.tox_env.api import ToxEnv
from tox.tox_env.info import Info
from tox.tox_env.python.virtual_env.runner import VirtualEnvRunner
from tox.tox_env.register import ToxEnvRegister


class _Nameless(Info):
    """tox empties a folder that it last used under another name, so all give the same one."""

    def compare(self, value: Any, section: str, *rest: Any, **options: Any) -> Any:
        shared = {**value, "name": "shared"} if section == ToxEnv.__name__ else value
        return super().compare(shared, section, *rest, **options)


class _Sharing(VirtualEnvRunner):
    @staticmethod
    def id() -> str:
        return "sharing"

    @property
    def cache(self) -> Info:
        return _Nameless(self.env_dir)


@impl
def tox_register_tox_env(register: ToxEnvRegister) -> None:
    register.add_run_env(_Sharing)
