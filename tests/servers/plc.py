"""A PLC on asyncua's server, with its side of the handshake in docs/guide/connecting-a-line.md."""

import time
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from asyncua import Server, ua
from asyncua.common.callback import CallbackType
from asyncua.crypto.permission_rules import User, UserRole

from tests.servers import free_port

ROOM = 256  # of each array
NAMESPACE = "urn:plant:press"
Type = ua.VariantType
INPUTS = {
    "Trigger": ua.Variant(0, Type.Int32),
    "PartId": ua.Variant("", Type.String),
    "Z": ua.Variant([0.0] * ROOM, Type.Float),
    "Travel": ua.Variant([0.0] * ROOM, Type.Double),
    "Points": ua.Variant(0, Type.Int16),
    "Cavity": ua.Variant(1, Type.Byte),
    "Oil": ua.Variant(40.1, Type.Float),
}
OUTPUTS = {
    "Done": ua.Variant(0, Type.Int32),
    "Verdict": ua.Variant(0, Type.Int16),
    "Ready": ua.Variant(False, Type.Boolean),
    "Heartbeat": ua.Variant(0, Type.Byte),
}


class _Users:
    def __init__(self, login):
        self._login = login

    def get_user(self, _, username=None, password=None, certificate=None):
        return User(role=UserRole.User) if self._login in (None, (username, password)) else None


class Plc:
    """`writes` has what clients wrote, in order. With `keys` it takes only secure sessions."""

    def __init__(self, portal, keys, login):
        self.url, self.writes, self._count = f"opc.tcp://127.0.0.1:{free_port()}", [], 0
        self._portal = portal
        self._run(self._build(keys, login))

    def _run(self, coroutine):
        return self._portal.call(lambda: coroutine)

    async def _build(self, keys, login):
        self._server = server = Server(user_manager=_Users(login))
        await server.init()
        server.set_endpoint(self.url)
        policies = ua.SecurityPolicyType
        server.set_security_policy(
            [policies.Basic256Sha256_SignAndEncrypt if keys else policies.NoSecurity]
        )
        if keys:
            await server.load_certificate(keys[0], format="pem")
            await server.load_private_key(keys[1], format="pem")
        index, self._nodes = await server.register_namespace(NAMESPACE), {}
        for name, value in (INPUTS | OUTPUTS).items():
            node = await server.nodes.objects.add_variable(ua.NodeId(name, index), name, value)
            await node.set_writable(name in OUTPUTS)
            self._nodes[name] = node
        server.subscribe_server_callback(CallbackType.PostWrite, self._note)
        await server.start()

    def _note(self, event, _):
        if event.is_external:
            self.writes += [
                (each.NodeId.Identifier, each.Value) for each in event.request_params.NodesToWrite
            ]

    def __getitem__(self, name):
        return self._run(self._nodes[name].read_value())

    def __setitem__(self, name, value):
        """None gives it a bad quality."""
        kind = (INPUTS | OUTPUTS)[name].VariantType
        if value is None:
            value = ua.DataValue(StatusCode=ua.StatusCode(ua.StatusCodes.BadSensorFailure))
        else:
            value = ua.DataValue(ua.Variant(value, kind))
        self._run(self._nodes[name].write_value(value))

    def trigger(self, part_id, z, **others):
        self._count += 1
        padded = [*map(float, z), *[0.0] * (ROOM - len(z))]
        values = {"PartId": part_id, "Z": padded, "Points": len(z), "Cavity": 1} | others
        for name, value in (values | {"Trigger": self._count}).items():
            self[name] = value

    def verdict(self):
        """The deadline only keeps a failure from hanging."""
        deadline = time.monotonic() + 240
        while self["Done"] != self["Trigger"]:
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return ("none", "pass", "fail")[self["Verdict"]]

    def measure(self, part_id, z, **others):
        self.trigger(part_id, z, **others)
        return self.verdict()

    def cut_connections(self):
        async def cut():
            for client in list(self._server.bserver.clients):
                client.transport.abort()

        self._run(cut())

    def stop(self):
        self._run(self._server.stop())


@contextmanager
def running_plc(keys=None, login=None):
    with start_blocking_portal() as portal:
        plc = Plc(portal, keys, login)
        try:
            yield plc
        finally:
            plc.stop()
