package hostfile

import (
	"fmt"
	"os"

	"k8s.io/client-go/util/cert"

	"github.com/atoll-federation/atoll/util/text"
)

// maxAuthority leaves room in the annotations of the Cluster, which keeps it.
const maxAuthority = 64 << 10

// ReadAuthority returns the certificates in a PEM file.
func ReadAuthority(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if content, err = Certificates(text.ToUTF8(content)); err != nil {
		return nil, fmt.Errorf("%s must hold certificates in PEM, each from a line -----BEGIN CERTIFICATE-----: %w", path, err)
	}
	if len(content) > maxAuthority {
		return nil, fmt.Errorf("%s holds more than %d KiB of certificates: give only the authority that signs the host's", path, maxAuthority>>10)
	}
	return content, nil
}

// Certificates drops all else from PEM, such as a private key that was saved with them.
func Certificates(pem []byte) ([]byte, error) {
	certificates, err := cert.ParseCertsPEM(pem)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(certificates...)
}
