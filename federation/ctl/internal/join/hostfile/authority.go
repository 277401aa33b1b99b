package hostfile

import (
	"fmt"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/client-go/util/cert"
)

// maxAuthority leaves room in the annotations of the Cluster, which keeps it.
const maxAuthority = 64 << 10

// ReadAuthority returns the certificates in a PEM file.
func ReadAuthority(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err == nil {
		content, err = Certificates(content)
	}
	if err != nil {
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
