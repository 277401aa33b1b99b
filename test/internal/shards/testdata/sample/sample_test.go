package sample

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/internal/shards"
)

var (
	count   = flag.Int("shards", 1, "")
	leftOut = flag.String("left-out", "", "")
)

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	switch {
	case flag.Lookup("test.list").Value.String() != "":
		m.Run()
	case shards.IsShard():
		err = shards.Serve(m)
	default:
		err = shards.Run(context.Background(), *count, shards.Plan{
			Parts: []string{"TestTable/one", "TestTable/two"}, Slow: []string{"TestSlow"}, LeftOut: strings.Fields(*leftOut),
		})
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func TestFails(t *testing.T) { t.Error("as it should") }

func TestPanics(*testing.T) { panic("as it should") }

func TestPasses(t *testing.T) {
	t.Run("one", func(*testing.T) {})
	t.Run("two", func(*testing.T) {})
}

func TestSlow(*testing.T) {}

func TestTable(t *testing.T) { TestPasses(t) }
