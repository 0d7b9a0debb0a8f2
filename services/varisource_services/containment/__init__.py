"""The parts that an alarm makes suspect: listing, holding, releasing and scrapping them."""
