import secrets
import shutil
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ConfigResource,
    ResourcePattern,
    ResourceType,
)

from tests.e2e.processes import eventually
from tests.servers import free_port

JARS = Path(__file__).parents[2] / ".venv" / "kafka"
START_SECONDS = 120
# A test broker is short-lived and shares its cores: no optimising compiler, no parallel collector.
JVM_OPTIONS = ["-Xmx512m", "-Xss512k", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]

PROPERTIES = """\
process.roles=broker,controller
node.id={node}
log.dirs={folder}/data
listeners=PLAINTEXT://127.0.0.1:{port},SECURE://127.0.0.1:{secure_port},\
CONTROLLER://127.0.0.1:{controller_port}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:{controller_port}
controller.quorum.election.timeout.ms=200
broker.heartbeat.interval.ms=300
broker.session.timeout.ms=4000

listener.name.secure.ssl.keystore.location={folder}/broker.p12
listener.name.secure.ssl.keystore.type=PKCS12
listener.name.secure.ssl.keystore.password={password}
listener.name.secure.sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.secure.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;

authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
super.users=User:ANONYMOUS

transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.initial.task.delay.ms=0
log.retention.check.interval.ms=500
offsets.topic.num.partitions=2
offsets.topic.replication.factor=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
num.network.threads=1
num.io.threads=2
background.threads=2
log.cleaner.dedupe.buffer.size=2097152
"""


def installed():
    return bool(shutil.which("java") and any(JARS.glob("kafka_*.jar")))


@dataclass
class Kafka:
    folder: Path
    port: int = field(default_factory=free_port)
    secure_port: int = field(default_factory=free_port)
    controller_port: int = field(default_factory=free_port)
    password: str = field(default_factory=secrets.token_hex, repr=False)
    node: int = 1  # the first is the controller too
    cluster: str = field(default_factory=lambda: uuid4().hex[:21] + "A")
    process: subprocess.Popen | None = None

    @property
    def bootstrap(self):
        return f"127.0.0.1:{self.port}"

    @property
    def secure_settings(self):
        """The fields of `KafkaSettings` that reach the same broker over SASL_SSL."""
        return {
            "bootstrap": f"127.0.0.1:{self.secure_port}",
            "security_protocol": "SASL_SSL",
            "sasl_mechanism": "SCRAM-SHA-512",
            "username": "line",
            "password": self.password,
            "ca_file": str(self.folder / "broker.pem"),
        }

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.bootstrap)

    def new_topic(self, partitions=1, **configs):
        """Return its name. Write a setting such as max.message.bytes with dots or underscores."""
        name = f"test-{uuid4().hex}"
        configs = {key.replace("_", "."): str(value) for key, value in configs.items()}
        topic = {"num_partitions": partitions, "replication_factor": 1, "configs": configs}
        with self.admin() as admin:
            admin.create_topics({name: topic}, wait_for_metadata=True)
        return name

    def setting(self, topic, name):
        with self.admin() as admin:
            found = admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        return found["topic"][topic][name]["value"]

    def change(self, topic, configs):
        with self.admin() as admin:
            admin.alter_configs([ConfigResource("topic", topic, configs)])

    def allow_only(self, topic, *operations):
        """To the user of `secure_settings`, who may do anything to any other topic."""
        its, allow = ResourcePattern(ResourceType.TOPIC, topic), ACLPermissionType.ALLOW
        with self.admin() as admin:
            rules = [ACL("User:line", "*", ACLOperation[name], allow, its) for name in operations]
            admin.create_acls(rules)

    def records(self, topic):
        """All that the topic holds now, partition by partition."""
        with closing(KafkaConsumer(bootstrap_servers=self.bootstrap)) as consumer:
            partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
            consumer.assign(partitions)
            consumer.seek_to_beginning()
            ends, found = consumer.end_offsets(partitions), []
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                for batch in consumer.poll(timeout_ms=500).values():
                    found += batch
        return sorted(found, key=lambda record: (record.partition, record.offset))

    def wait_for_retention(self):
        """Return once the broker has looked for expired messages."""
        topic = self.new_topic()
        with closing(KafkaProducer(bootstrap_servers=self.bootstrap)) as producer:
            producer.send(topic, b"expired", timestamp_ms=1).get(START_SECONDS)
        with closing(KafkaConsumer(bootstrap_servers=self.bootstrap)) as consumer:
            eventually(lambda: any(consumer.beginning_offsets([TopicPartition(topic, 0)]).values()))

    def start(self):
        """Return once it serves requests."""
        log = self.folder / "log"
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                _java("kafka.Kafka", self.folder / "server.properties"),
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        deadline = time.monotonic() + START_SECONDS
        while b"Kafka Server started" not in log.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.1)
        with self.admin() as admin:
            admin.wait_for_topics(admin.list_topics(), timeout_ms=START_SECONDS * 1000)

    def kill(self):
        """As a crash does. The next start has the same ports and data."""
        if self.process:
            self.process.kill()
            self.process.wait()

    @contextmanager
    def with_another_broker(self, node):
        other = Kafka(self.folder / f"node-{node}", node=node, cluster=self.cluster)
        other.folder.mkdir()
        other.format(
            "process.roles=broker",
            f"listeners=PLAINTEXT://{other.bootstrap}",
            f"controller.quorum.voters=1@127.0.0.1:{self.controller_port}",
        )
        try:
            other.start()
            yield
        finally:
            other.kill()

    def format(self, *more_properties):
        properties = self.folder / "server.properties"
        properties.write_text(PROPERTIES.format(**vars(self)) + "\n".join(more_properties))
        user = f"SCRAM-SHA-512=[name=line,password={self.password}]"
        cluster = ["--cluster-id", self.cluster, "--config", properties]
        scram = ["--add-scram", user] if self.node == 1 else []
        _run(*_java("kafka.tools.StorageTool", "format", *cluster, *scram))

    def make_certificate(self):
        keytool = ["keytool", "-alias", "broker", "-keystore", self.folder / "broker.p12"]
        keytool += ["-storepass", self.password, "-J-XX:TieredStopAtLevel=1"]
        owner = ["-dname", "CN=varisource-test", "-ext", "san=ip:127.0.0.1"]
        _run(*keytool, "-genkeypair", "-keyalg", "EC", *owner)
        _run(*keytool, "-exportcert", "-rfc", "-file", self.folder / "broker.pem")


def _java(*arguments):
    return ["java", *JVM_OPTIONS, "-cp", JARS / "*", *arguments]


def _run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")


@contextmanager
def running_kafka():
    with tempfile.TemporaryDirectory(prefix="varisource-kafka-") as folder:
        server = Kafka(Path(folder))
        server.make_certificate()
        server.format()
        try:
            server.start()
            yield server
        finally:
            server.kill()
