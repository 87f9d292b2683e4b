"""One module for each public function or class."""
