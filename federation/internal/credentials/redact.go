package credentials

import (
	"encoding/base64"
	"regexp"
	"strings"
)

const (
	redacted = "[redacted]"
	// minSecretLength is the shortest secret that is hidden. Hiding a shorter one would garble ordinary words, which
	// would reveal it.
	minSecretLength = 6
	// prefixLength is how much of a secret's start is enough to hide it, since client-go truncates long responses.
	prefixLength = 16
)

// bearer matches an echoed Authorization header. That is the only way to recognize a token from an exec plugin.
var bearer = regexp.MustCompile(`Bearer [\w.~+/=-]{6,}`)

// Redact hides the token and the password in a text, in case a server has echoed them.
func (c *Credentials) Redact(text string) string {
	secrets := []string{c.token, c.password}
	if c.password != "" {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(c.username+":"+c.password)))
	}
	for _, secret := range secrets {
		if len(secret) >= minSecretLength {
			text = hide(text, secret)
		}
	}
	return bearer.ReplaceAllString(text, "Bearer "+redacted)
}

// hide replaces every occurrence of secret, including truncated ones of at least prefixLength bytes.
func hide(text, secret string) string {
	prefix := secret[:min(len(secret), prefixLength)]
	var hidden strings.Builder
	for {
		before, after, found := strings.Cut(text, prefix)
		hidden.WriteString(before)
		if !found {
			return hidden.String()
		}
		hidden.WriteString(redacted)
		rest := secret[len(prefix):]
		matched := 0
		for matched < min(len(after), len(rest)) && after[matched] == rest[matched] {
			matched++
		}
		text = after[matched:]
	}
}
