apiVersion: 1
datasources:
  - name: Prometheus
    uid: varisource-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 15s

  - name: varisource
    uid: varisource-postgres
    type: grafana-postgresql-datasource
    access: proxy
    url: postgres:5432
    user: varisource_reader
    jsonData:
      database: varisource
      sslmode: disable
      postgresVersion: 1500
      maxOpenConns: 8 # the role may have 10
      maxIdleConns: 2
      maxIdleConnsAuto: false
    secureJsonData:
      # With braces, Grafana would expand the value a second time, and cut it at a dollar sign.
      password: $READER_PASSWORD
