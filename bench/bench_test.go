package bench_test

import (
	"context"
	"net"
	"testing"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
)

func startServer(t testing.TB) (url string) {
	node, err := engine.Open(t.TempDir(), engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := server.New(node, server.Options{})
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(func() {
		_ = s.Shutdown(context.Background())
		_ = node.Close()
	})
	return "http://" + listener.Addr().String()
}
