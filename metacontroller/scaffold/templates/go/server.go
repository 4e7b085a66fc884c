// Serves hooks over HTTP on $PORT, until SIGTERM.

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Object is a Kubernetes object, or any other JSON object.
type Object = map[string]any

// Hooks has the handler for each path.
type Hooks = map[string]http.Handler

func main() {
	for path, hook := range hooks {
		http.Handle("POST "+path, hook)
	}
	server := &http.Server{
		Addr:              net.JoinHostPort(os.Getenv("HOST"), cmp.Or(os.Getenv("PORT"), "8080")),
		ReadHeaderTimeout: 10 * time.Second,
	}
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	go func() {
		if err := server.ListenAndServe(); err != http.ErrServerClosed {
			log.Fatal(err)
		}
	}()
	<-stopping.Done()
	// This waits for the requests that are under way.
	if err := server.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
}

// handler serves a function as a hook.
func handler[In, Out any](hook func(In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request In
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := hook(request)
		if err != nil {
			// Metacontroller changes nothing, puts these words in an Event, and tries again later.
			log.Print(err)
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(reply); err != nil {
			log.Print(err)
		}
	}
}
