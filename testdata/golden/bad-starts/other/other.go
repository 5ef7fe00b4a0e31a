package other

//saga:event
type Shipped struct{ ID string }
