package heartbeat

import (
	"strconv"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestElect(t *testing.T) {
	// Each host has one character per heartbeat: + accepted, - no response, x denied by the API server, b refused in the
	// agent config, and a space for none yet. After each round, want has the number of the elected host, or a dot.
	for name, test := range map[string]struct {
		hosts      []string
		incumbents string
		want       string
	}{
		"the first host is elected at once":                   {hosts: []string{"++", "++"}, want: "11"},
		"a standby that responds first has to wait":           {hosts: []string{"  +", "+++"}, want: "..1"},
		"it is elected once the first is lost":                {hosts: []string{"----", "++++"}, want: "..22"},
		"two failed heartbeats change nothing":                {hosts: []string{"+--+--+", "+++++++"}, want: "1111111"},
		"three failures leave a host, three successes return": {hosts: []string{"+---++++", "++++++++"}, want: "11122211"},
		"the agent does not return to a flapping host": {
			hosts: []string{"+---++-++-", "++++++++++"}, want: "1112222222",
		},
		"but it is better than one that is lost": {hosts: []string{"+-----+", "++++---"}, want: "1112221"},
		"the next in order takes over, and then yields": {
			hosts: []string{"+------", "+---+++", "+++++++"}, want: "1113332",
		},
		"a lone host that is unreachable is still followed":     {hosts: []string{"+-----+"}, want: "1111111"},
		"so is the last one, while all are unreachable":         {hosts: []string{"+-------", "++++----"}, want: "11122222"},
		"a host that denies the agent is not":                   {hosts: []string{"+xxx+"}, want: "111.1"},
		"a server that denies as it starts is not left":         {hosts: []string{"+---x+"}, want: "111111"},
		"a refusal acts at once, the switch after 3 heartbeats": {hosts: []string{"+bbb", "++++"}, want: "1..2"},
		"a standby that is ineligible is never elected":         {hosts: []string{"+----", "bbbbb"}, want: "11111"},
		"a restart continues with the standby":                  {hosts: []string{" --", "+++"}, incumbents: "2", want: ".22"},
		"and the first host must still reach the threshold":     {hosts: []string{"++++", " +++"}, incumbents: "2", want: ".211"},
		"unless the standby fails":                              {hosts: []string{"++", " -"}, incumbents: "2", want: ".1"},
		"or the first host is an incumbent too":                 {hosts: []string{"+++", "+++"}, incumbents: "12", want: "111"},
	} {
		t.Run(name, func(t *testing.T) {
			candidates, current := make([]candidate, len(test.hosts)), noHost
			var got strings.Builder
			for round := range len(test.want) {
				for i, beats := range test.hosts {
					if beat := beats[round]; beat != ' ' {
						candidates[i] = candidates[i].afterHeartbeat(beat == '+', beat == 'x' || beat == 'b')
						candidates[i].ineligible = beat == 'b'
					}
					candidates[i].incumbent = strings.Contains(test.incumbents, strconv.Itoa(i+1))
				}
				current = elect(current, candidates)
				got.WriteByte(".123"[current+1])
			}
			expect.Equal(t, "followed", test.want, got.String())
		})
	}
}
