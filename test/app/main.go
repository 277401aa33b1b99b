// App is the application that tests and the demo run in pods. It serves on port 8080:
//
//	GET /           answers with the time at which it started and the current time, as JSON
//	GET /ready      is for the readiness probe
//	POST /fail      makes /ready answer 503 from then on
//	POST /pass      makes /ready answer 200 from then on
//	POST /log/TEXT  logs the text
//	POST /exit      exits with an error, as in a crash
//
// With -operator it is also a controller with an admission webhook: see operator.go.
//
// It listens on every interface, so run it only in a container.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

func main() {
	shutdownDelay := flag.Duration("shutdown-delay", 0, "How long to go on serving after SIGTERM.")
	startUnready := flag.Bool("start-unready", false, "Fail the readiness probe until POST /pass.")
	exitAfter := flag.Duration("exit-after", 0, "Exit after this time, as a Job or a crash does. By default, never.")
	exitCode := flag.Int("exit-code", 0, "The exit code for -exit-after.")
	operator := flag.String("operator", "", "Run the controller and the webhook of the add-on with this name.")
	flag.Parse()
	if *operator != "" {
		if err := startOperator(*operator); err != nil {
			log.Fatal(err)
		}
	}
	if *exitAfter > 0 {
		time.AfterFunc(*exitAfter, func() { os.Exit(*exitCode) })
	}
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	started := time.Now()
	var failing atomic.Bool
	failing.Store(*startUnready)
	http.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]time.Time{"started": started, "now": time.Now()})
	})
	http.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) {
		if failing.Load() {
			http.Error(w, "failing on request", http.StatusServiceUnavailable)
		}
	})
	http.HandleFunc("POST /fail", func(http.ResponseWriter, *http.Request) {
		log.Print("The readiness probe fails from now on")
		failing.Store(true)
	})
	http.HandleFunc("POST /pass", func(http.ResponseWriter, *http.Request) { failing.Store(false) })
	http.HandleFunc("POST /log/{text}", func(_ http.ResponseWriter, r *http.Request) { log.Print(r.PathValue("text")) })
	http.HandleFunc("POST /exit", func(http.ResponseWriter, *http.Request) { log.Fatal("Exiting on request") })
	go func() { log.Fatal(http.ListenAndServe(":8080", nil)) }()

	log.Print("Serving on port 8080")
	<-terminated.Done()
	time.Sleep(*shutdownDelay)
}
