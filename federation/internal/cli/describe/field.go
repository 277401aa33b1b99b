// Package describe puts the reports of package report into words. atollctl status, explain and ui all take their words
// from it, so that the terminal and the web page say the same.
//
// It knows nothing of layout. Its texts contain text from users and members, which the caller must escape.
package describe

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/atoll-federation/atoll/federation/internal/report"
)

// Field is one statement about an object, or one command.
type Field struct {
	// Label may be empty. For a command, it says what that is for.
	Label string
	// Text is empty only for a command.
	Text   string
	Action report.Action
	// Severity is set only for a statement that must stand out.
	Severity Severity
}

// Fields is a list of fields, in the order in which they are to be read.
type Fields []Field

// add adds a statement, unless its text is empty.
func (f *Fields) add(label, text string) {
	if text != "" {
		*f = append(*f, Field{Label: label, Text: text})
	}
}

func (f *Fields) addActions(actions ...report.Action) {
	for _, action := range actions {
		*f = append(*f, Field{Label: action.Label, Action: action})
	}
}

func (f *Fields) addCondition(c report.Condition) {
	if c.Message == "" {
		f.add("", string(c.Reason))
	}
	f.add(string(c.Reason), c.Message)
}

// addTime adds a time and its distance from now, unless the time is unset.
func (f *Fields) addTime(label string, t *metav1.Time, now time.Time) {
	if t.IsZero() {
		return
	}
	distance := duration.HumanDuration(max(now.Sub(t.Time), 0)) + " ago"
	if t.Sub(now) > time.Second { // the host's clock is known only to the second
		distance = "in " + duration.HumanDuration(t.Sub(now))
	}
	f.add(label, fmt.Sprintf("%s (%s)", report.Timestamp(t.Time), distance))
}

// Cause returns what follows the message of a cause: its effect, its remedy and its commands.
func Cause(c *report.Cause) (f Fields) {
	f.add("Meanwhile", c.Effect)
	f.add("What to do", c.Remedy)
	f.addActions(c.Actions()...)
	return f
}
