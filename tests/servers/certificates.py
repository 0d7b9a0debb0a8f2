"""A plant's own authority, and a certificate from it for a server on loopback."""

import subprocess

NEW_KEY = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
CA = "-days 3650 -subj /CN=plant-ca -addext keyUsage=critical,keyCertSign"
SERVER = (
    "-days 825 -subj /CN=varisource -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE "
    "-addext extendedKeyUsage=serverAuth -addext subjectAltName=IP:127.0.0.1"
)


def make_certificates(folder):
    for command in (
        f"{NEW_KEY} {CA} -keyout ca.key -out ca.crt",
        f"{NEW_KEY} {CA} -keyout other.key -out other.crt",
        f"{NEW_KEY} {SERVER} -keyout server.key -out server.crt",
        "pkey -in server.key -aes256 -passout pass:secret -out locked.key",
        "x509 -in server.crt -outform DER -out server.der",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder
