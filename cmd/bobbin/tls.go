package main

import (
	"context"
	"crypto/tls"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
)

// reloadingTLS returns a config whose certificate SIGHUP reloads, or nil if there is
// no certificate. SIGHUP is caught in both cases, so that a reload never ends the process.
func reloadingTLS(ctx context.Context, settings *config.Config, log zerolog.Logger) *tls.Config {
	var current atomic.Pointer[tls.Certificate]
	current.Store(settings.Certificate)
	reload := func() {
		if settings.Certificate == nil {
			log.Info().Msg("there is no certificate to reload")
			return
		}
		next, err := settings.ReadCertificate()
		if err != nil {
			log.Error().Err(err).Msg("the certificate was not reloaded, and the old one stays")
			return
		}
		current.Store(next)
		log.Info().Time("expires", next.Leaf.NotAfter).Msg("reloaded the certificate")
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for {
			select {
			case <-hangups:
				reload()
			case <-ctx.Done():
				return
			}
		}
	}()
	if settings.Certificate == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil },
	}
}
