"""Problems turn a file, or a generated signal, into rows to train on."""
