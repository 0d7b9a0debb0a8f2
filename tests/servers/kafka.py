import secrets
import shutil
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from tests.servers import free_port

JARS = Path(__file__).parents[2] / ".venv" / "kafka"
START_SECONDS = 120
# A test broker is short-lived and shares its cores: no optimising compiler, no parallel collector.
JVM_OPTIONS = ["-Xmx512m", "-Xss512k", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]

PROPERTIES = """\
process.roles=broker,controller
node.id=1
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

auto.create.topics.enable=false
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

    def new_topic(self, partitions=1, **configs):
        """Return its name. Write a setting such as max.message.bytes with dots or underscores."""
        name = f"test-{uuid4().hex}"
        configs = {key.replace("_", "."): str(value) for key, value in configs.items()}
        topic = {"num_partitions": partitions, "replication_factor": 1, "configs": configs}
        with KafkaAdminClient(bootstrap_servers=self.bootstrap) as admin:
            admin.create_topics({name: topic}, wait_for_metadata=True)
        return name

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
        with KafkaAdminClient(bootstrap_servers=self.bootstrap) as admin:
            admin.wait_for_topics(admin.list_topics(), timeout_ms=START_SECONDS * 1000)

    def kill(self):
        """As a crash does. The next start has the same ports and data."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def format(self):
        properties = self.folder / "server.properties"
        properties.write_text(PROPERTIES.format(**vars(self)))
        keytool = ["keytool", "-alias", "broker", "-keystore", self.folder / "broker.p12"]
        keytool += ["-storepass", self.password, "-J-XX:TieredStopAtLevel=1"]
        owner = ["-dname", "CN=varisource-test", "-ext", "san=ip:127.0.0.1"]
        _run(*keytool, "-genkeypair", "-keyalg", "EC", *owner)
        _run(*keytool, "-exportcert", "-rfc", "-file", self.folder / "broker.pem")
        user = f"SCRAM-SHA-512=[name=line,password={self.password}]"
        cluster = ["--cluster-id", uuid4().hex[:21] + "A", "--config", properties]
        _run(*_java("kafka.tools.StorageTool", "format", *cluster, "--add-scram", user))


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
        server.format()
        try:
            server.start()
            yield server
        finally:
            server.kill()
