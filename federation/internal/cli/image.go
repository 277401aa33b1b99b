package cli

import (
	"fmt"
	"strings"
	"unicode"
)

// CheckImage refuses a value of --image that no node could pull, and passes the empty one.
func CheckImage(image string) error {
	if strings.ContainsFunc(image, unicode.IsSpace) || strings.Contains(image, "://") {
		return fmt.Errorf("--image=%q must look like registry.example.com/atoll:v1", image)
	}
	return nil
}
