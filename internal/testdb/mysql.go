package testdb

import (
	"database/sql"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

// mysqlDialect serves MariaDB too.
type mysqlDialect struct{}

var (
	mysqlFast = []string{
		"innodb_flush_log_at_trx_commit=2", "innodb_doublewrite=0", "innodb_buffer_pool_size=64M",
		"innodb_use_native_aio=0", "performance_schema=0", "max_connections=300",
		"log_bin=binlog", "binlog_format=ROW", "sync_binlog=0", "default_time_zone=+05:45",
	}
	mysqlDurable = []string{"innodb_buffer_pool_size=1G", "skip_log_bin", "local_infile=1"}

	// Settings that only one of the two understands, by server name.
	ownSettings = map[string]struct{ always, fast, durable []string }{
		"mariadb": {
			always:  []string{"character_set_server=utf8mb4"},
			fast:    []string{"local_infile=1", "innodb_log_file_size=32M", "debug_no_sync=1", "innodb_flush_method=nosync"},
			durable: []string{"innodb_log_file_size=1G"},
		},
		"mysql": {
			always:  []string{"mysqlx=0", "character_set_server=utf8mb4", "collation_server=utf8mb4_0900_ai_ci"},
			fast:    []string{"gtid_mode=ON", "enforce_gtid_consistency=ON", "innodb_redo_log_capacity=32M", "innodb_flush_method=nosync"},
			durable: []string{"innodb_redo_log_capacity=1G"},
		},
	}
)

func (mysqlDialect) initialize(s *Server) error {
	err := writeFile(s.path("init.sql"), fmt.Sprintf("SET sql_log_bin=0;\n"+
		"CREATE USER IF NOT EXISTS %[1]s IDENTIFIED BY '%[2]s';\n"+
		"GRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n", Admin, s.Password))
	if err != nil {
		return err
	}
	args := append(mysqlPaths(s), "--innodb_flush_method=nosync", "--innodb_use_native_aio=0")
	if s.Name == "mariadb" {
		return s.run("mariadb-install-db", append(args, "--skip-test-db", "--skip-name-resolve", "--innodb_log_file_size=32M")...)
	}
	return s.run("mysqld", append(args, "--initialize-insecure", "--innodb_doublewrite=0", "--innodb_redo_log_capacity=32M")...)
}

func mysqlPaths(s *Server) []string {
	return []string{"--no-defaults", "--basedir=" + filepath.Dir(filepath.Dir(s.program)), "--datadir=" + s.path("data")}
}

func (mysqlDialect) serve(s *Server) *exec.Cmd {
	own := ownSettings[s.Name]
	settings := slices.Concat(mysqlFast, own.fast)
	if s.options.Durable {
		settings = slices.Concat(mysqlDurable, own.durable)
	}
	port := strconv.Itoa(s.Port)
	args := append(mysqlPaths(s), "--bind-address="+host, "--port="+port, "--server-id="+port, "--skip-name-resolve",
		"--socket="+s.path("socket"), "--pid-file="+s.path("pid"), "--init-file="+s.path("init.sql"))
	for _, setting := range slices.Concat(own.always, settings, s.options.Settings) {
		args = append(args, "--"+setting)
	}
	return command(s.program, args...)
}

func (mysqlDialect) signals() (stop, kill syscall.Signal) { return syscall.SIGTERM, syscall.SIGKILL }

func (mysqlDialect) open(s *Server, database string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd = Admin, s.Password
	config.Net, config.Addr, config.DBName = "tcp", s.Addr(), database
	config.MultiStatements = true
	config.Params = map[string]string{"time_zone": "'+00:00'"}
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func (mysqlDialect) client(s *Server, database string) (*exec.Cmd, error) {
	cmd, err := s.tool(s.Name, "--no-defaults", "--protocol=tcp", "--host="+host, "--port="+strconv.Itoa(s.Port),
		"--user="+Admin, "--default-character-set=utf8mb4", "--init-command=SET time_zone='+00:00'",
		"--batch", "--raw", "--skip-column-names", "--database="+database)
	if err == nil {
		cmd.Env = append(cmd.Env, "MYSQL_PWD="+s.Password)
	}
	return cmd, err
}

func (mysqlDialect) dropDatabase(admin *sql.DB, name string) error {
	// A session left in a transaction would block the drop.
	rows, err := admin.Query("SHOW PROCESSLIST")
	if err != nil {
		return err
	}
	sessions, err := scanRows(rows)
	if err != nil {
		return err
	}
	for _, session := range sessions {
		if id, database := session[0], session[3]; database == name {
			_, _ = admin.Exec("KILL " + id) // it may have ended since
		}
	}
	_, err = admin.Exec("SET lock_wait_timeout=60; DROP DATABASE IF EXISTS " + name)
	return err
}
