import subprocess

from reach_site.embedded.programs import program


def make_certificate(folder):
    """Writes reach.pem, self-signed for this machine, and its key reach.key."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout reach.key -out reach.pem"
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
    subprocess.run([program("openssl"), *request.split(), *subject], cwd=folder, check=True, capture_output=True)
    return folder / "reach.pem", folder / "reach.key"
