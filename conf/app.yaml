# Hydra writes nothing itself, so that a folder which holds another run stays untouched.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - override hydra/sweeper: packed

hydra:
  run:
    dir: ${out}
  sweep:
    dir: ${out}
  output_subdir: null
  job:
    name: neuroevo
    chdir: false
  help:
    template: |
      usage: neuroevo train [FILE] [key=value ...] [-m]

      Evolve a network, or minimise a function:

        neuroevo train problem.simulator=swingup             control a built-in simulator
        neuroevo train problem.simulator=mine.Plant          or the class Plant in mine.py
        neuroevo train problem.function=mine.f problem.genes=5
        neuroevo train table.csv problem.target=price        predict a column from the others
        neuroevo train record.csv problem=system problem.target=y

      With none of these, it identifies a generated AR(6) signal.
      With -m, values separated by commas make a sweep: seed=0,1,2 or 'seed=range(100)'.

      Groups, as in problem=series:

      $APP_CONFIG_GROUPS
      Keys and their values, as in algorithm.population=512:

      $CONFIG
      --cfg job prints the config alone, and --hydra-help lists Hydra's own flags.
