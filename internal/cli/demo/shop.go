package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein"
	"github.com/skein/skein/host"
)

const (
	ledgerFile = "refunds.txt"
	// slowOrder is paid at once, but the bank never confirms it.
	slowOrder = "18"
)

// sales is a file of the shop. Each day takes 17 bytes, and the total comes last.
type sales struct {
	period string
	days   int
}

// A week is short enough for the planted bug to leave whole, and a quarter long enough to trip the bad patch.
var week, summer, quarter = sales{"week", 7}, sales{"summer", 60}, sales{"quarter", 91}

func (s sales) file() string { return s.period + ".csv" }

func (s sales) contents() (text string, total int) {
	for day := range s.days {
		amount := 100 + (day*137+s.days)%800
		text, total = text+fmt.Sprintf("day %03d,%d euros\n", day+1, amount), total+amount
	}
	return fmt.Sprintf("%stotal,%d euros\n", text, total), total
}

func (s sales) question() string { return "What did we sell in the " + s.period + "?" }

func (s sales) answer() string {
	_, total := s.contents()
	return fmt.Sprintf("Sales came to %d euros.", total)
}

func stock(dir string) error {
	shop := filepath.Join(dir, shopFolder)
	err := errors.Join(os.Mkdir(shop, 0o700), os.WriteFile(filepath.Join(shop, ledgerFile), nil, 0o600))
	for _, s := range []sales{week, summer, quarter} {
		text, _ := s.contents()
		err = errors.Join(err, os.WriteFile(filepath.Join(shop, s.file()), []byte(text), 0o600))
	}
	return err
}

func ledgerLine(order string) string { return "refunded order " + order + "\n" }

// payments returns how often an order has been refunded.
func payments(dir, order string) (int, error) {
	ledger, err := os.ReadFile(filepath.Join(dir, shopFolder, ledgerFile))
	return strings.Count(string(ledger), ledgerLine(order)), err
}

// refund has no guard of its own against being called twice.
func refund(dir string) skein.Action {
	type arguments struct {
		Order string `json:"order"`
	}
	return skein.NewAction("refund", "Pay an order back.", host.EffectWrite, func(ctx context.Context, _ skein.Invocation, in arguments) (string, error) {
		ledger, err := os.OpenFile(filepath.Join(dir, shopFolder, ledgerFile), os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return "", err
		}
		_, err = ledger.WriteString(ledgerLine(in.Order))
		if err = errors.Join(err, ledger.Close()); err == nil && in.Order == slowOrder {
			<-ctx.Done()
			err = ctx.Err()
		}
		return "Paid.", err
	})
}
