package heartbeat

import (
	"strconv"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestElect(t *testing.T) {
	// A host's beats are: + accepted, - unanswered, x denied, b answered by a refusal, and a space for none yet.
	// After each round, want has the position that is followed, or a dot.
	for name, test := range map[string]struct {
		hosts      []string
		incumbents string
		want       string
	}{
		"the first host is elected at once":                {hosts: []string{"++", "++"}, want: "11"},
		"a standby that answers sooner has to wait":        {hosts: []string{"  +", "+++"}, want: "..1"},
		"it is elected once the first is lost":             {hosts: []string{"----", "++++"}, want: "..22"},
		"two failed beats change nothing":                  {hosts: []string{"+--+--+", "+++++++"}, want: "1111111"},
		"three leave a host, and three good ones return":   {hosts: []string{"+---++++", "++++++++"}, want: "11122211"},
		"a host that comes and goes is not returned to":    {hosts: []string{"+---++-++-", "++++++++++"}, want: "1112222222"},
		"but it is better than one that is lost":           {hosts: []string{"+-----+", "++++---"}, want: "1112221"},
		"the next in order takes over, and then yields":    {hosts: []string{"+------", "+---+++", "+++++++"}, want: "1113332"},
		"a lone host that is away is still followed":       {hosts: []string{"+-----+"}, want: "1111111"},
		"so is the last one, while all are away":           {hosts: []string{"+-------", "++++----"}, want: "11122222"},
		"one that turns the agent away is not":             {hosts: []string{"+xxx+"}, want: "111.1"},
		"a server that denies as it starts is not left":    {hosts: []string{"+---x+"}, want: "111111"},
		"a refusal acts at once, the switch after 3 beats": {hosts: []string{"+bbb", "++++"}, want: "1..2"},
		"a standby that is barred is never elected":        {hosts: []string{"+----", "bbbbb"}, want: "11111"},
		"a restart goes on with the standby":               {hosts: []string{" --", "+++"}, incumbents: "2", want: ".22"},
		"and is no short cut for the first":                {hosts: []string{"++++", " +++"}, incumbents: "2", want: ".211"},
		"unless the standby fails":                         {hosts: []string{"++", " -"}, incumbents: "2", want: ".1"},
		"or is named from before the first returned":       {hosts: []string{"+++", "+++"}, incumbents: "12", want: "111"},
	} {
		t.Run(name, func(t *testing.T) {
			ballots, current := make([]ballot, len(test.hosts)), noHost
			var got strings.Builder
			for round := range len(test.want) {
				for i, beats := range test.hosts {
					if beat := beats[round]; beat != ' ' {
						ballots[i] = ballots[i].after(beat == '+', beat == 'x' || beat == 'b')
						ballots[i].barred = beat == 'b'
					}
					ballots[i].incumbent = strings.Contains(test.incumbents, strconv.Itoa(i+1))
				}
				current = elect(current, ballots)
				got.WriteByte(".123"[current+1])
			}
			expect.Equal(t, "followed", test.want, got.String())
		})
	}
}
