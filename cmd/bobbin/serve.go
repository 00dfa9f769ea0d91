package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server"
)

// shutdownGrace is how long a client that has stalled can hold up a stop.
const shutdownGrace = 5 * time.Second

type serveFlags struct {
	data, listen, plan    string
	spools                []string
	sqsAccount, publicURL string
	marconiConf           string
	zaqarLimits           []string
	sqs                   server.SQSOptions
}

func serveCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long:  "Run the server until SIGTERM or SIGINT. It logs JSON lines to standard error.",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return serve(command.Context(), flags) },
	}
	command.Flags().StringVar(&flags.data, "data", "./bobbin-data", "`directory` that holds the queues")
	command.Flags().StringVar(&flags.listen, "listen", "127.0.0.1:9324", "`host:port` to serve on")
	command.Flags().StringVar(&flags.plan, "plan", "unlimited", "caps on each spool: starter, pro, business or unlimited")
	command.Flags().StringArrayVar(&flags.spools, "spool", nil, "`name` of a spool to make beside default, if it is missing; may be repeated")
	command.Flags().StringVar(&flags.sqs.Region, "sqs-region", "us-east-1", "`region` in the ARNs of queues")
	command.Flags().StringVar(&flags.sqsAccount, "sqs-account", "", "12 `digits` that SQS knows the default account by (at first 000000000000)")
	command.Flags().StringVar(&flags.publicURL, "public-url", "", "`URL` that starts each queue's, such as a proxy's (default: the Host of the request)")
	command.Flags().BoolVar(&flags.sqs.NoCoolDowns, "sqs-no-cooldowns", false, "let a queue be purged twice, or deleted and created, within a minute")
	command.Flags().StringVar(&flags.marconiConf, "marconi-conf", "", "a marconi.conf `file` whose [limits:transport] sets the limits of the Zaqar API")
	command.Flags().StringArrayVar(&flags.zaqarLimits, "zaqar-limit", nil, "one of those limits, as `name=value`, over the file; may be repeated")
	return command
}

func serve(ctx context.Context, flags serveFlags) (err error) {
	plan, err := engine.PlanNamed(flags.plan)
	if err != nil {
		return err
	}
	if flags.data == "" || flags.listen == "" {
		return errors.New("--data and --listen cannot be empty")
	}
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	log := zerolog.New(os.Stderr).Level(zerolog.InfoLevel).With().Timestamp().Logger()

	limits, err := flags.readZaqarLimits(log)
	if err != nil {
		return err
	}

	node, err := engine.Open(flags.data, engine.Options{Plan: plan, Logger: log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	if account, _ := node.Account(engine.DefaultAccount); flags.sqsAccount != "" {
		if err := account.Update(func(info *engine.AccountInfo) { info.Number = flags.sqsAccount }); err != nil {
			return err
		}
	}
	for _, name := range flags.spools {
		if _, err := node.CreateSpool(name); err != nil && fault.KindOf(err) != fault.SpoolExists {
			return err
		}
	}
	s, err := server.New(node, server.Options{Logger: log, PublicURL: flags.publicURL, SQS: flags.sqs, Zaqar: limits})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", flags.listen)
	if err != nil {
		return err
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		log.Warn().Msg("the server asks for no key, so whoever can reach its address can read and delete every message")
	}
	log.Info().Stringer("address", listener.Addr()).Str("data", flags.data).Str("plan", flags.plan).Msg("serving")
	return serveUntilDone(ctx, s, listener, log)
}

func (flags serveFlags) readZaqarLimits(log zerolog.Logger) (limits server.ZaqarLimits, err error) {
	if flags.marconiConf != "" {
		conf, err := os.Open(flags.marconiConf)
		if err != nil {
			return limits, err
		}
		defer func() { _ = conf.Close() }()
		if found, err := limits.ReadMarconiConf(conf); err != nil {
			return limits, fmt.Errorf("%s: %w", flags.marconiConf, err)
		} else if !found {
			log.Warn().Str("file", flags.marconiConf).Msg("the file has no section [limits:transport], so it sets no limit")
		}
	}
	for _, setting := range flags.zaqarLimits {
		name, value, _ := strings.Cut(setting, "=")
		if err := limits.Set(name, value); err != nil {
			return limits, fmt.Errorf("--zaqar-limit: %w", err)
		}
	}
	return limits, nil
}

func serveUntilDone(ctx context.Context, s *server.Server, listener net.Listener, log zerolog.Logger) error {
	failed := make(chan error, 1)
	go func() { failed <- s.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	log.Info().Msg("stopping")
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if err := s.Shutdown(grace); err != nil {
		log.Warn().Err(err).Msg("some connections did not finish in time")
	}
	return nil
}
