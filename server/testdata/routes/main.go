// Command routes lists those of the three APIs, for the record of promised names in cmd/bobbin.
package main

import (
	"fmt"

	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/sqs"
	"github.com/bobbin-queue/bobbin/server/internal/zaqar"
)

func main() {
	for api, routes := range map[string][]string{"native": native.Routes(), "sqs": sqs.Actions(), "zaqar": zaqar.Routes()} {
		for _, route := range routes {
			fmt.Println("route", api, route)
		}
	}
}
