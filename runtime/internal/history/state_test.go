package history

import "testing"

func TestAStepOfAnotherPackageIsLabelledWithoutItsImportPath(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"Charge":                             "Charge",
		"billing/charge.v2":                  "billing/charge.v2",
		"example.com/pay.Charge":             "pay.Charge",
		"example.com/shop/x/pay.Charge":      "pay.Charge",
		"example.com/shop/pay/v2.Charge":     "pay/v2.Charge",
		"example.com/shop/pay.cards/take.v2": "pay.cards/take.v2",
	} {
		if got := (&Op{Name: name, Step: &Step{}}).Label(); got != want {
			t.Errorf("%s is labelled %s, want %s", name, got, want)
		}
	}
}
