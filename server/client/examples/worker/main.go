// Command worker makes an invoice for each order, until it is interrupted.
//
//	bobbin queue create orders && bobbin queue create invoices
//	bobbin send orders '{"customer": "ann", "cents": 1200}'
//	go run ./server/client/examples/worker
//
// It reads BOBBIN_URL and BOBBIN_KEY, and with -until-empty exits once no order is left.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/server/client"
)

type order struct {
	Customer string `json:"customer"`
	Cents    int    `json:"cents"`
	OnHold   bool   `json:"onHold"`
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	options := client.WorkOptions{Concurrency: 8}
	flag.BoolVar(&options.UntilEmpty, "until-empty", false, "exit once no order is left")
	flag.Parse()
	bobbin, err := client.New(cmp.Or(os.Getenv("BOBBIN_URL"), "http://127.0.0.1:9324"), client.Options{Key: os.Getenv("BOBBIN_KEY")})
	if err != nil {
		return err
	}
	defer bobbin.Close()

	// A signal takes no more orders, and lets those that are running finish.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return bobbin.Work(ctx, "orders", options, func(ctx context.Context, d client.Delivery) error {
		var o order
		if err := json.Unmarshal(d.Payload, &o); err != nil {
			return client.Permanent(fmt.Errorf("not an order: %w", err)) // No retry would help.
		}
		if o.OnHold {
			return client.Snooze(time.Hour)
		}
		// The invoice is sent exactly if the order is acked. Its headers carry the trace on.
		invoice := client.Message{Payload: fmt.Appendf(nil, "%s owes %d", o.Customer, o.Cents), Headers: d.Headers, HeaderTypes: d.HeaderTypes}
		_, err := bobbin.Commit(ctx, client.Commit{Ack: []string{d.Lease}, Send: []client.Outgoing{{Queue: "invoices", Message: invoice}}})
		return err
	})
}
