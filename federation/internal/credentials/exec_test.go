//go:build unix

package credentials

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestAHungPluginIsKilledWithItsChildren(t *testing.T) {
	// The plugin and its child both keep a pipe open, so its reader sees the end only when both are gone.
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := newPlugin(&rest.Config{ExecProvider: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1",
		Command:    "/bin/sh",
		Args:       []string{"-c", `exec 3> "$1"; sleep 300 & echo started >&3; wait`, "plugin", pipe},
	}})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := p.run(ctx, time.Hour)
		result <- err
	}()
	reader, err := os.Open(pipe)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if _, err := reader.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	cancel()
	if err := <-result; !errors.Is(err, errPluginHung) {
		t.Errorf("got the error %v, want %v", err, errPluginHung)
	}
	_ = reader.SetReadDeadline(time.Now().Add(time.Minute)) // not every system has deadlines for named pipes
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("the child is still running: %v", err)
	}

	if _, err := p.run(t.Context(), 10*time.Millisecond); !errors.Is(err, errPluginHung) {
		t.Errorf("got the error %v after the timeout, want %v", err, errPluginHung)
	}
}
