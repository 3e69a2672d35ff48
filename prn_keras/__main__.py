from prn_keras.cli import main

raise SystemExit(main())
