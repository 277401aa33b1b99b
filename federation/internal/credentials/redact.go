package credentials

import (
	"encoding/base64"
	"regexp"
	"strings"
)

const (
	redacted = "[redacted]"
	// Hiding anything shorter than shortestSecret would garble ordinary words, and so give the value away.
	shortestSecret = 6
	// A secret is also known by its first telltaleLength bytes, since client-go cuts long answers.
	telltaleLength = 16
)

// bearer finds an echoed Authorization header, which is how an exec plugin's token is known.
var bearer = regexp.MustCompile(`Bearer [\w.~+/=-]{6,}`)

// Redact hides the token and the password in text that a server may have echoed them into.
func (c *Credentials) Redact(text string) string {
	secrets := []string{c.token, c.password}
	if c.password != "" {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(c.username+":"+c.password)))
	}
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = hide(text, secret)
		}
	}
	return bearer.ReplaceAllString(text, "Bearer "+redacted)
}

// hide replaces secret, and every start of it that is long enough to tell.
func hide(text, secret string) string {
	telltale := secret[:min(len(secret), telltaleLength)]
	var hidden strings.Builder
	for {
		before, after, found := strings.Cut(text, telltale)
		hidden.WriteString(before)
		if !found {
			return hidden.String()
		}
		hidden.WriteString(redacted)
		text = after
		for rest := secret[len(telltale):]; text != "" && rest != "" && text[0] == rest[0]; {
			text, rest = text[1:], rest[1:]
		}
	}
}
