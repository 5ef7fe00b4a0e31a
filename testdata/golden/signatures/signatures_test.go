package signatures

// A test file may use generated names.
var _, _, _, _ = startRestock, getRestock, listStep, (*restockRun).sendDelivery
